#!/bin/sh
# Leads ssh to the machines, and applies the cluster file. apply.tf sets the variables.
set -eu

file=$TF_ETCDGEN_SSH_CONFIG
if [ -s "$file" ] && ! grep -q '^# Written by Terraform' "$file"; then
	echo "$file is not Terraform's, and was left as it is; name a new file in ssh.config" >&2
	exit 1
fi
write() { printf %s "$1" >"$file.new" && mv "$file.new" "$file"; }

# What stays accepts no new host key, and suits every checkout.
trap 'write "$TF_ETCDGEN_SSH_AFTER"' EXIT
trap 'exit 1' INT TERM
write "$TF_ETCDGEN_SSH_DURING"

"$TF_ETCDGEN_PROGRAM" apply "$TF_ETCDGEN_CONFIG" --yes --wait "$TF_ETCDGEN_WAIT" \
	${TF_ETCDGEN_SECRETS:+--secrets "$TF_ETCDGEN_SECRETS"}
