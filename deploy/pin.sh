#!/usr/bin/env bash
# Pins the image's packages to the newest releases that pyproject.toml allows. Use Python 3.11.
set -euo pipefail
cd "$(dirname "$0")"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

pin() {
    python3 -m venv --without-pip --clear "$scratch"
    python3 -m pip --python "$scratch" install --quiet "$2"
    { echo "# $3 deploy/pin.sh writes this file."
      python3 -m pip --python "$scratch" freeze --all --exclude canthus; } > "$1"
}

pin requirements.txt .. "What the image installs: every dependency, pinned."
pin build-requirements.txt hatchling "What builds the wheel."
