package render

import (
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/member"
)

func TestAProxysLoginComesWithTheKeys(t *testing.T) {
	const file = demo + "platform: gcp\nmembers: [{name: a}]\netcd: {pull: {proxy: 'http://me:hunter2@proxy.test:3128'}}\n"
	for delivery, inConfig := range map[string]bool{"": false, "certs: {delivery: embedded}\n": true} {
		r := rendererOf(file + delivery)
		if config := r.output()["members/a.bu"]; strings.Contains(config, "hunter2") != inConfig ||
			!strings.Contains(config, "proxy.test:3128") {
			t.Errorf("with %q, the config should have the proxy, and its login: %t", delivery, inConfig)
		}
		if got := r.onMember(0)[member.ProxyEnv]; !strings.Contains(got, "me:hunter2@proxy.test:3128") {
			t.Errorf("with %q, the member ends up with %q", delivery, got)
		}
	}
}
