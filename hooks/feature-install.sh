#!/bin/sh
# Installs the Feature in the current folder, as root. What is written to that folder is dropped.
# Usage: feature-install.sh CONTAINER_USER REMOTE_USER [NAME=VALUE]...
set -e

# Prints the home of a user, given by name or by number. It is empty until a Feature makes that user.
home_of() {
    { getent passwd "$1" || cat /etc/passwd; } 2>/dev/null |
        while IFS=: read -r name _ uid _ _ home _ || [ -n "$name" ]; do
            if [ "$name" = "$1" ] || [ "$uid" = "$1" ]; then
                printf %s "$home"
                break
            fi
        done
}

_CONTAINER_USER=$1
_REMOTE_USER=$2
_CONTAINER_USER_HOME=$(home_of "$1")
_REMOTE_USER_HOME=$(home_of "$2")
export _CONTAINER_USER _REMOTE_USER _CONTAINER_USER_HOME _REMOTE_USER_HOME
shift 2

chmod -R 0755 .
for option; do
    export "${option?}"
done
exec ./install.sh
