#!/bin/bash
# Runs one etcd member. The settings come from the environment: see
# /etc/etcd/etcd.env, /etc/etcd/cluster.env and /run/metadata/etcd.
#
#   start    run etcd; without data, first found a cluster, join one, or wait
#   promote  make this member a voter if it is a learner
#   answer   serve one connection of the bootstrap listener
#
# The rules that keep two clusters from forming stand above try_to_found and
# try_to_join.

# The dollar signs in single quotes are jq's and awk's.
# shellcheck disable=SC2016
set -u
# An IPv6 URL would otherwise be taken for a file pattern.
set -f

readonly data_dir=/var/lib/etcd
readonly hold_file=$data_dir/etcdgen/hold
readonly tls_dir=/etc/etcd/tls
readonly run_dir=/run/etcd-member
readonly own_url=$ETCD_INITIAL_ADVERTISE_PEER_URLS
readonly listen_address=${ETCD_LISTEN_PEER_URLS#*//}
readonly listen_host=${listen_address%:*} listen_port=${listen_address##*:}

# The peer URLs of the members in this config, and the name that goes with each.
listed_urls=()
declare -A member_names=()

# MEMBERS is NAME=URL,NAME=URL and so on.
read_member_list() {
	local entry
	for entry in ${MEMBERS//,/ }; do
		listed_urls+=("${entry#*=}")
		member_names[${entry#*=}]=${entry%%=*}
	done
}
