# shellcheck shell=bash source-path=SCRIPTDIR
# A PostgreSQL image that is configured like the official one, made from the distribution's packages.

# shellcheck source=images.sh
source "$(dirname "${BASH_SOURCE[0]}")/images.sh"

# Usage: unpack_postgres ROOT. Installing the server instead would start it on this machine.
unpack_postgres() {
    local server package libraries
    update_package_lists
    server=$(apt-cache depends postgresql | grep -oE 'postgresql-[0-9]+' | sed -n 1p)
    (cd "$1" && apt-get download --quiet --quiet -o APT::Sandbox::User=root "$server" "${server/-/-client-}")
    for package in "$1"/*.deb; do
        # LLVM is large, and only compiles queries that no test makes.
        mapfile -t libraries < <(dpkg-deb --field "$package" Depends | tr , '\n' |
            awk '$1 ~ /^lib/ && $1 !~ /^libllvm/ { print $1 }')
        need_packages "${libraries[@]}"
        dpkg-deb --extract "$package" "$1"
        rm "$package"
    done
    rm -rf "$1"/usr/share/{doc,locale,man} "$1"/usr/lib/postgresql/*/lib/{bitcode,llvmjit*}
}

# Over debian. The user `postgres` has uid 999.
layer_postgres() {
    local root=$1.root debian
    debian=$(layer_blob debian)
    rm -rf "$root"
    mkdir -p "$root"/usr/{lib,lib64,local/bin}
    unpack_postgres "$root"
    (cd "$root" && for program in usr/lib/postgresql/*/bin/*; do ln -s "/$program" usr/local/bin/; done)

    # Only the libraries that debian lacks, and none of its links replaced by a folder.
    ln -s usr/lib usr/lib64 "$root/"
    copy_libraries "$root" "$root"/usr/lib/postgresql/*/bin/*
    rm "$root"/lib{,64}
    tar --list --file "$debian" | grep -E '^\./usr/lib.*\.so[.0-9]*$' | (cd "$root" && xargs rm -f)

    tar --extract --file "$debian" --directory "$root" ./etc/{passwd,group}
    echo postgres:x:999:999::/var/lib/postgresql:/bin/bash >>"$root/etc/passwd"
    echo postgres:x:999: >>"$root/etc/group"
    install -d -o 999 -g 999 "$root"/{run/postgresql,var/lib/postgresql{,/data}}
    install /dev/stdin "$root/usr/local/bin/docker-entrypoint.sh" <<'END'
#!/bin/bash
set -euo pipefail
[[ $1 != -* ]] || set -- postgres "$@"
[[ $1 == postgres ]] || exec "$@"
if ((EUID == 0)); then
    install -d -m 700 -o postgres "$PGDATA"
    exec setpriv --reuid postgres --regid postgres --init-groups "$0" "$@"
fi
if [[ ! -s $PGDATA/PG_VERSION ]]; then
    user=${POSTGRES_USER:-postgres}
    database=${POSTGRES_DB:-$user}
    : "${POSTGRES_PASSWORD:?a new database needs a password for its superuser}"
    initdb --no-sync --username "$user" --pwfile <(echo "$POSTGRES_PASSWORD") \
        --auth-local trust --auth-host scram-sha-256
    echo "host all all all scram-sha-256" >>"$PGDATA/pg_hba.conf"
    echo "listen_addresses = '*'" >>"$PGDATA/postgresql.conf"
    [[ $database == postgres ]] || postgres --single -F postgres <<<"CREATE DATABASE \"$database\""
fi
exec "$@"
END
    pack "$root" "$1"
}

need_postgres_image() {
    image_config='{
        "Entrypoint": ["docker-entrypoint.sh"],
        "Cmd": ["postgres"],
        "Env": ["PATH=/usr/local/bin:/usr/sbin:/usr/bin", "LANG=C.UTF-8", "PGDATA=/var/lib/postgresql/data"],
        "Volumes": {"/var/lib/postgresql/data": {}},
        "ExposedPorts": {"5432/tcp": {}},
        "StopSignal": "SIGINT"
    }' need_image postgres debian postgres
}
