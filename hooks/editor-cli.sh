#!/bin/sh
# The `code` command of the editor's terminals. The editor's own copy expects a node that suits the image.
exec @COMMAND@ "$@"
