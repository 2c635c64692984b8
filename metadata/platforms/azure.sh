# The list of interfaces is in no particular order, but each has its primary address first.
list_candidates() {
	local reply candidates
	reply=$(get '/metadata/instance/network/interface?api-version=2021-12-13&format=json' -H 'Metadata: true') || return
	candidates=$(query_json "$reply" '
		to_entries[] | .key as $position | .value["ipv\($family)"].ipAddress[]?.privateIpAddress // "" |
		select(. != "") | if test("\\s") then error else "\(.) ,\($position)" end') || return
	primary_candidates "$candidates"
}
