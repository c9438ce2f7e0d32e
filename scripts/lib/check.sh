#!/usr/bin/env bash
# Sourced by the scripts that run several checks, so that one's failure does not hide the others.

# Starts a list of checks. A check that runs checks of its own has a list of its own.
forget_checks() {
  results=()
  failures=0
}
forget_checks

# check NAME COMMAND…: runs a program or a function to its first error, and notes how it went.
check() {
  local name=$1 started=$SECONDS status outcome=passed
  shift
  echo "== $name"
  # Not `(…) || status=$?`: bash ignores `set -e` in a command whose status is tested.
  set +e
  (
    set -e
    forget_checks
    "$@"
  )
  status=$?
  set -e
  if ((status != 0)); then
    outcome=FAILED
    failures=$((failures + 1))
  fi
  results+=("$outcome  $name ($((SECONDS - started)) s)")
  echo "== $name $outcome in $((SECONDS - started)) s"
}

# summarise TITLE: lists the checks so far, and fails if any of them did.
summarise() {
  printf '\n== Summary of %s\n' "$1"
  printf '   %s\n' "${results[@]}"
  ((failures == 0))
}
