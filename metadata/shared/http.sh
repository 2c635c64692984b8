# There is no default, so that no test can reach a real service.
: "${METADATA_URL:?}"

# get PATH [CURL OPTION...] prints the metadata service's reply.
get() {
	request required "$@"
}

# get_optional is like get, but takes a missing page for an empty one.
get_optional() {
	request optional "$@"
}

# A reply can hold user-data and passwords, so no part of it is ever logged, and
# neither a proxy nor a curlrc file (-q) may send the request elsewhere.
request() {
	local page=$1 url=$METADATA_URL$2 reply
	shift 2
	reply=$(curl -q --globoff --silent --max-time 5 --noproxy '*' --write-out '%{http_code}' "$@" "$url") || {
		fail "no answer (curl $?) from $url; check platform"
		return
	}
	# curl has appended the three digits of the status to the body.
	local status=${reply: -3} body=${reply%???}
	if [[ $status == 200 ]]; then
		printf '%s\n' "$body"
	elif [[ $status != 404 || $page == required ]]; then
		fail "HTTP $status from $url; check platform"
	fi
}
