package target

import "strings"

// IsRecipient checks an entry of certs.encryptTo or backups.encryptTo, and starts no plugin.
func IsRecipient(text string) bool {
	if PluginOf(text) != "" {
		return true
	}
	_, err := ParseRecipient(text)
	return err == nil
}

// NeedsPlugin reports whether only another program can encrypt to the recipient.
func NeedsPlugin(recipient string) bool {
	name := PluginOf(recipient)
	return name != "" && name != "tag" && name != "tagpq"
}

// PluginOf is the NAME of a well-formed recipient age1NAME1..., or "". age's own parser
// comes with the code that runs plugins, which nothing that reads a cluster file may import.
func PluginOf(recipient string) string {
	end := strings.LastIndex(recipient, "1")
	name, found := strings.CutPrefix(recipient[:max(end, 0)], "age1")
	if !found || name == "pq" || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789+-._") != "" ||
		!hasChecksum(recipient[:end], recipient[end+1:]) {
		return ""
	}
	return name
}

// hasChecksum is the check of Bech32 (BIP 173), which tells a plugin's recipient from a mistyped key.
func hasChecksum(prefix, data string) bool {
	sum := 1
	add := func(value int) {
		top := sum >> 25
		sum = (sum&0x1ffffff)<<5 ^ value
		for bit, generator := range []int{0x3b6a57b2, 0x26508e6d, 0x1ea119fa, 0x3d4233dd, 0x2a1462b3} {
			sum ^= generator * (top >> bit & 1)
		}
	}
	for _, c := range prefix {
		add(int(c >> 5))
	}
	add(0)
	for _, c := range prefix {
		add(int(c & 31))
	}
	for _, c := range data {
		value := strings.IndexRune("qpzry9x8gf2tvdw0s3jn54khce6mua7l", c)
		if value < 0 {
			return false
		}
		add(value)
	}
	return len(data) >= 6 && sum == 1
}
