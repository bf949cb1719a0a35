#!/bin/sh
# Runs a program with the loader and libraries that came with it, whatever the image has.
# They are arguments, not variables, so the program's children do not inherit them.
exec @COMMAND@ "$@"
