//! Dev Container Features: finding them, ordering them, and the steps that install them.
