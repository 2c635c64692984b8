package etcdconfig

import (
	"path"
	"slices"
	"strings"
	"time"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/scalar"
)

const tokenField = "etcd.options.auth-token"

// checkAuthToken checks a value such as jwt,priv-key=FILE,sign-method=ES256.
// etcd reads the keys when it starts, even with authentication off.
func (c *checker) checkAuthToken(text string) {
	entries := listEntries(text)
	if len(entries) == 0 {
		return
	}
	if entries[0] != "simple" && entries[0] != "jwt" {
		c.Fail(tokenField, scalar.Quote(entries[0])+" is not a kind of token", "start with simple or jwt")
		return
	}
	settings := map[string]string{}
	for _, entry := range entries[1:] {
		name, value, _ := strings.Cut(entry, "=")
		if _, repeated := settings[name]; repeated || strings.Count(entry, "=") != 1 {
			c.Fail(tokenField, scalar.Quote(entry)+" is not NAME=VALUE, or repeats a name",
				"write for example jwt,priv-key="+member.TLSDir+"/jwt.key,sign-method=ES256")
			return
		}
		settings[name] = value
	}
	if entries[0] == "jwt" {
		c.checkJWT(settings)
	}
}

func (c *checker) checkJWT(settings map[string]string) {
	methods := strings.Fields("ES256 ES384 ES512 HS256 HS384 HS512 PS256 PS384 PS512 RS256 RS384 RS512")
	if c.Version.Minor > 5 {
		methods = append(methods, "EdDSA")
	}
	method, private, public := settings["sign-method"], inContainer(settings["priv-key"]), inContainer(settings["pub-key"])
	isHMAC := strings.HasPrefix(method, "HS")
	_, ttlErr := time.ParseDuration(settings["ttl"])
	switch {
	case !slices.Contains(methods, method):
		c.Fail(tokenField, "jwt needs a sign-method that etcd "+c.Version.Series()+" knows",
			"use one of: "+strings.Join(methods, ", "))
	case settings["ttl"] != "" && ttlErr != nil:
		c.Fail(tokenField, "its ttl is not a duration", "write one such as ttl=10m, in s, m or h")
	case private == "" && (public == "" || isHMAC):
		c.Fail(tokenField, "jwt needs a key to sign with", "add priv-key="+member.TLSDir+"/jwt.key")
	case !isHMAC && !suitsOwnFiles(method, private, public):
		c.Fail(tokenField, "etcdgen's own keys are ECDSA, and do not suit this sign-method or each other",
			"name a key of your own, which all members share")
	}
	for _, file := range []string{private, public} {
		if file != "" && !slices.Contains(ownTLSFiles, file) && c.IsValid(tokenField) {
			c.checkTokenFile(file)
		}
	}
}

// inContainer resolves a path as the official image does, whose working directory is the data directory.
func inContainer(file string) string {
	switch {
	case file == "":
		return ""
	case path.IsAbs(file):
		return path.Clean(file)
	}
	return path.Join(member.DataDir, file)
}

var ownTLSFiles = []string{member.CACert, member.ServerCert, member.ServerKey, member.PeerCert, member.PeerKey}

// suitsOwnFiles reports whether etcd can load the two files, as far as etcdgen writes them.
func suitsOwnFiles(method, private, public string) bool {
	certificateOf := map[string]string{member.ServerKey: member.ServerCert, member.PeerKey: member.PeerCert}
	ownPrivate, ownPublic := slices.Contains(ownTLSFiles, private), slices.Contains(ownTLSFiles, public)
	switch {
	case !ownPrivate && (!ownPublic || public == member.CACert):
		return true
	case !strings.HasPrefix(method, "ES"):
		return false
	case ownPrivate:
		return certificateOf[private] != "" && (!ownPublic || public == certificateOf[private])
	}
	return path.Ext(public) == ".crt"
}

func (c *checker) checkTokenFile(file string) {
	hint := "put the key under " + member.TLSDir + " with your own Butane, readable by user 232"
	if c.TLSDirIsLink {
		hint = "copy the key into " + member.TLSDir + " on each member, readable by user 232"
	}
	closed, certain := c.ButaneCloses(file)
	const openIt = "give that entry `user: {id: 232}`, and a mode that lets its owner read it"
	switch mounted := strings.HasPrefix(file, member.TLSDir+"/") || strings.HasPrefix(file, member.DataDir+"/"); {
	case !mounted && c.Image == c.Version.Image():
		c.Fail(tokenField, "etcd's container cannot see "+scalar.Quote(file)+", so etcd would not start", hint)
	case !mounted:
		c.Warn(tokenField, "etcd does not start unless etcd.image itself holds "+scalar.Quote(file), hint)
	case certain:
		c.Fail(tokenField, "your Butane closes "+scalar.Quote(closed)+" to user 232, so etcd would not start", openIt)
	case closed != "":
		c.Warn(tokenField, "etcd does not start unless something opens "+scalar.Quote(closed)+" to user 232", openIt)
	case !c.ButaneWrites(file):
		c.Warn(tokenField, "etcd does not start without "+scalar.Quote(file)+", and not every member's Butane writes it", hint)
	}
}
