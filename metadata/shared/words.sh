# word_candidates TEXT prints each word as a candidate, on no particular interface.
word_candidates() {
	local word
	for word in $1; do
		printf '%s\n' "$word"
	done
}
