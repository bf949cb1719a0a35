//! Git in a box: the user's safe settings, and signing through the broker
