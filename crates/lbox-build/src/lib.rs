//! Turns a recipe into an image.
