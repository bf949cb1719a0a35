#!/bin/sh
# Usage: dotfiles REPOSITORY TARGET [INSTALL_COMMAND]
# Clones the user's dotfiles and installs them, by the conventions that other dev container tools use.
set -e
repository=$1 target=$2 install=${3-}
case $target in /*) ;; *) target=$HOME/$target ;; esac

# Usage: link_into FILE FOLDER. A folder that is there already, such as ~/.config, keeps its other files.
link_into() (
    place=$2/${1##*/}
    if [ -d "$1" ] && [ -d "$place" ] && [ ! -L "$place" ]; then
        for child in "$1"/* "$1"/.[!.]*; do
            [ ! -e "$child" ] || link_into "$child" "$place"
        done
    else
        ln -sfn -- "$1" "$2/"
    fi
)

if ! command -v git >/dev/null; then
    echo "the image has no git to clone your dotfiles with" >&2
    exit 1
fi
[ -e "$target/.git" ] || GIT_TERMINAL_PROMPT=0 git clone --quiet -- "$repository" "$target"
cd "$target"

if [ -z "$install" ]; then
    for name in install.sh install bootstrap.sh bootstrap script/bootstrap setup.sh setup script/setup; do
        if [ -f "$name" ]; then
            install=$name
            break
        fi
    done
fi

if [ -f "$install" ]; then
    chmod +x -- "$install"
    case $install in /*) "$install" ;; *) "./$install" ;; esac
elif [ -n "$install" ]; then
    sh -c "$install"
else
    for file in "$PWD"/.[!.]*; do
        [ -e "$file" ] || continue
        case ${file##*/} in .git | .github | .gitignore | .gitmodules) ;; *) link_into "$file" "$HOME" ;; esac
    done
fi
