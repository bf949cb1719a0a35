//! What leaves a box: rules, prompts, secrets and the record.
