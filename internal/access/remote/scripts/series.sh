# shellcheck shell=bash disable=SC2154
# Reads the cluster's version from the database of an etcd that does not answer.

# cluster_versions reads only the pages of the current root bucket, which has the small bucket "cluster" inline.
# Freed pages may still name an earlier version, and after a downgrade that is a higher one.
cluster_versions() {
	local database=$etcd_data/snap/db page_size meta=0
	page_size=$(number_at 4 24) && ((page_size)) || return 0
	# Of the two meta pages, that of the later transaction counts.
	(($(number_at 8 64) > $(number_at 8 $((page_size + 64))))) || meta=$page_size
	leaves_below "$(number_at 8 $((meta + 32)))" 3 | grep -aoE 'clusterVersion3\.[0-9]+\.0' || true
} 2>/dev/null

# number_at SIZE OFFSET
number_at() { echo $(($(od -An "-tu$1" "-j$2" "-N$1" "$database"))); }

# leaves_below PAGE DEPTH. The depth and the counts are bounded, since the file may be damaged.
leaves_below() {
	local at=$(($1 * page_size)) i count
	if (($(number_at 2 $((at + 8))) != 1)); then
		tail -c "+$((at + 1))" "$database" | head -c $((($(number_at 4 $((at + 12))) % 16 + 1) * page_size))
	elif (($2)); then
		count=$(number_at 2 $((at + 10)))
		for ((i = 0; i < count % 16; i++)); do
			leaves_below "$(number_at 8 $((at + 24 + 16 * i)))" $(($2 - 1))
		done
	fi
}
