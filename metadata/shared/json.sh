# query_json JSON FILTER prints what the jq filter makes of a reply. The filter
# can use $family. jq's own errors quote their input, so they are not shown.
query_json() {
	jq -r --arg family "$family" "$2" <<<"$1" 2>/dev/null ||
		fail "the reply is not the JSON expected; check platform"
}
