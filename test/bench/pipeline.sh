#!/usr/bin/env bash
# The job of `etcdgen render`, done with the cfssl and butane programs: one run
# for each certificate and for each member.
# Usage: pipeline.sh TEMPLATE DOMAIN MEMBERS CLIENTS
set -euo pipefail
umask 077
template=$(<"$1") domain=$2 members=$3 clients=$4

mkdir pipeline
cd pipeline
echo '{"signing": {"default": {"expiry": "26280h"}, "profiles": {
	"member": {"expiry": "26280h", "usages": ["digital signature", "server auth", "client auth"]},
	"client": {"expiry": "26280h", "usages": ["digital signature", "client auth"]}}}}' >profiles.json

request() { echo "{\"CN\": \"$1\", \"key\": {\"algo\": \"ecdsa\", \"size\": 256}}"; }

issue() { # FILE PROFILE COMMON_NAME HOSTS
	request "$3" | cfssl gencert -loglevel 5 -ca ca.pem -ca-key ca-key.pem -config profiles.json \
		-profile "$2" -hostname "$4" - | cfssljson -bare "$1"
}

request ca | cfssl gencert -loglevel 5 -initca - | cfssljson -bare ca
for ((i = 0; i <= clients; i++)); do
	issue "client-$i" client "client-$i" ""
done
for ((i = 1; i <= members; i++)); do
	name=etcd-$i
	issue "$name-server" member etcd:server "$name.$domain,$domain,localhost,127.0.0.1,::1"
	issue "$name-peer" member etcd:peer "$name.$domain"
	printf '%s\n' "${template//@NAME@/$name}" >"$name.bu"
	butane --strict --files-dir . --output "$name.ign" "$name.bu"
done
