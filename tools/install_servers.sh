#!/bin/sh
# Installs what the service tests and benchmarks start. `programs` and `kafka` go into .tools.
set -eu
cd "$(dirname "$0")/.."

# need COMMAND PACKAGE...: installs Debian's packages unless the command succeeds.
need() {
    sh -c "$1" >/dev/null 2>&1 && return
    shift
    if [ "$(id -u)" != 0 ]; then
        echo "Install these packages, or run this as root: $*" >&2
        exit 1
    fi
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
}

case "$1" in
programs)
    command -v micromamba >/dev/null || { echo "Install micromamba: it fetches buf, grpcurl and SeaweedFS." >&2; exit 1; }
    micromamba create -q -y -p "$PWD/.tools/conda" -c conda-forge buf grpcurl seaweedfs
    ;;
kafka)
    mvn -q -B -f tools/kafka/pom.xml dependency:copy-dependencies -DoutputDirectory="$PWD/.tools/kafka"
    ;;
system)
    need 'java -version' default-jdk-headless
    need 'mvn -version' maven
    need 'test -x "$(pg_config --bindir)/initdb"' postgresql libpq-dev
    ;;
esac
