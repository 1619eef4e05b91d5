#!/usr/bin/env bash
# Downloads the jars of the Apache Kafka that compose.yaml names, for tests with
# SLUICE_TEST_SERVERS=real, and prints their folder. Needs Maven; the broker
# needs Java 17 or later.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)

version=$(sed -n 's|^ *image: apache/kafka:||p' "$here/../../compose.yaml")
# The same folder as Go's os.UserCacheDir.
case $(uname) in
  Darwin) cache=$HOME/Library/Caches ;;
  *) cache=${XDG_CACHE_HOME:-$HOME/.cache} ;;
esac
libs=${SLUICE_TEST_KAFKA_LIBS:-$cache/sluice/kafka-$version}
broker=kafka_2.13-$version.jar

if [[ ! -f $libs/$broker ]]; then
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  mvn --batch-mode --quiet --file "$here/pom.xml" dependency:copy-dependencies \
    -Dkafka.version="$version" -DoutputDirectory="$scratch/libs" -DmarkersDirectory="$scratch/markers" >&2
  # The broker's own jar marks the folder as complete, so it moves last.
  mv "$scratch/libs/$broker" "$scratch"
  mkdir -p "$libs"
  mv "$scratch"/libs/*.jar "$libs"
  mv "$scratch/$broker" "$libs"
fi
echo "$libs"
