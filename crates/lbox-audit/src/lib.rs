//! A box's record of what was asked and answered
