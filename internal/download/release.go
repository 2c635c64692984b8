package download

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// A Release is one version of a system, for one processor.
type Release struct {
	Version string
	// Arch is amd64 or arm64.
	Arch string
}

func (r Release) fedoraArch() string {
	if r.Arch == "arm64" {
		return "aarch64"
	}
	return "x86_64"
}

// A version says where it was published: Fedora CoreOS's by its third number, and Flatcar's by its second.
var (
	fedoraStreams   = map[string]string{"1": "next", "2": "testing", "3": "stable"}
	flatcarChannels = map[string]string{"0": "alpha", "1": "beta", "2": "stable", "3": "lts"}
)

const fedoraSite = "https://builds.coreos.fedoraproject.org"

func flatcarSite(channel string) string { return "https://" + channel + ".release.flatcar-linux.net" }

// CheckMirror refuses what cannot be a [Client.Mirror].
func CheckMirror(mirror string) error {
	u, err := url.Parse(mirror)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || strings.ContainsAny(mirror, "?#") {
		return errors.New("a mirror is an http or https URL with no query, such as https://mirror.example.internal/fcos")
	}
	return nil
}

func (c Client) site(official string) string {
	return cmp.Or(strings.TrimRight(c.Mirror, "/"), official)
}

func (c Client) url(r Release, name string) (string, error) {
	numbers, example := strings.Split(r.Version, "."), "44.20260802.3.1"
	if c.OS == spec.Flatcar {
		example = "4593.2.5"
	}
	switch {
	case !isVersion(r.Version):
	case c.OS == spec.FCOS && len(numbers) == 4 && fedoraStreams[numbers[2]] != "":
		return fmt.Sprintf("%s/prod/streams/%s/builds/%s/%s/%s",
			c.site(fedoraSite), fedoraStreams[numbers[2]], r.Version, r.fedoraArch(), name), nil
	case c.OS == spec.Flatcar && len(numbers) == 3 && flatcarChannels[numbers[1]] != "":
		return fmt.Sprintf("%s/%s-usr/%s/%s", c.site(flatcarSite(flatcarChannels[numbers[1]])), r.Arch, r.Version, name), nil
	}
	return "", problem.New(fmt.Sprintf("%q is not the number of a release of %s", r.Version, c.OS),
		"name one such as "+example)
}

func isVersion(text string) bool { return regexp.MustCompile(`^\d+(\.\d+)+$`).MatchString(text) }

// Stable asks which release is the current stable one. The answer is not signed.
func (c Client) Stable(ctx context.Context, arch string) (Release, error) {
	release, index := Release{Arch: arch}, c.site(fedoraSite)+"/streams/stable.json"
	if c.OS == spec.Flatcar {
		index = c.site(flatcarSite("stable")) + "/" + arch + "-usr/current/version.txt"
	}
	text, err := getSmall(ctx, index)
	if err != nil {
		return Release{}, err
	}
	if c.OS == spec.Flatcar {
		if match := regexp.MustCompile(`(?m)^FLATCAR_VERSION=(\S+)`).FindSubmatch(text); match != nil {
			release.Version = string(match[1])
		}
	} else {
		var stream struct {
			Architectures map[string]struct {
				Artifacts struct{ QEMU struct{ Release string } }
			}
		}
		_ = json.Unmarshal(text, &stream) // anything else names no release
		release.Version = stream.Architectures[release.fedoraArch()].Artifacts.QEMU.Release
	}
	// It goes into paths.
	if !isVersion(release.Version) {
		return Release{}, problem.New(redacted(index)+" does not name a release", "check the mirror")
	}
	return release, nil
}
