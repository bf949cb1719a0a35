#!/bin/sh
# Usage: install FAILURES COMMAND... --install-extension=NAME...
# Adds the name of each extension that fails to the file FAILURES.
failures=$1
shift
"$@" && exit

# Usage: alone OPTION COMMAND... Runs the command with no other extension than OPTION's.
alone() (
    only=$1
    shift
    for word; do
        shift
        case $word in
        --install-extension=*) ;;
        *) set -- "$@" "$word" ;;
        esac
    done
    "$@" "$only"
)

# The editor does not say which one failed, and one failure can take others with it.
status=0
for option; do
    case $option in
    --install-extension=*)
        alone "$option" "$@" >/dev/null 2>&1 && continue
        printf 'cannot install the extension %s\n' "${option#*=}" >&2
        printf '%s\n' "${option#*=}" >>"$failures"
        status=1
        ;;
    esac
done
exit $status
