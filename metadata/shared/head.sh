#!/bin/bash
# Finds this machine's private address and writes etcd's listen URLs.
# The settings come from the environment: see /etc/etcd/metadata.env.

# "A && B || fail" is meant as written, and jq has variables of its own. A shared
# part may define what this platform does not use, or replaces.
# shellcheck disable=SC2015,SC2016,SC2034,SC2317,SC2329

# Replies are split into words, and must not be taken for file patterns.
set -f
file=/run/metadata/etcd
rm -f $file

# A machine with both kinds of address uses IPv4 unless a setting says otherwise.
family=4
[[ $PRIVATE_CIDR$DECLARED_IP != *:* ]] || family=6

# fail CAUSE ends a try. Each new cause is logged once, so the last line of the
# log is always the current one.
fail() {
	[[ $1 == "$cause" ]] || echo "no private address: $1" >&2
	cause=$1
	return 1
}
