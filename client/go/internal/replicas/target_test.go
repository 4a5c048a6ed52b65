package replicas

import "testing"

func TestOnlyLoopbackAndSocketsAreLocal(t *testing.T) {
	for text, want := range map[string]bool{
		"127.0.0.1:1": true, "127.8.9.1:1": true, "[::1]:1": true, "LocalHost:1": true,
		"dns:///localhost:1": true, "unix:/run/s": true, "127.0.0.1:1, [::1]:2": true,
		"ipv4:127.0.0.1:1,127.0.0.2:1": true, "ipv6:[::1]:1": true,

		"192.0.2.1:1": false, "0.0.0.0:1": false, "127.0.0.256:1": false, "localhost.invalid:1": false,
		"127.0.0.1.invalid:1": false, "127.0.0.1:1,192.0.2.1:1": false, "192.0.2.1:1,127.0.0.1:1": false,
		"dns://192.0.2.1/localhost:1": false, "ipv4:127.0.0.1:1,192.0.2.1:1": false, "ipv4:1": false,
	} {
		if target, err := ParseTarget(text); err != nil || target.Local != want {
			t.Errorf("%s: Local is %v, with error %v", text, target.Local, err)
		}
	}
}

func TestMalformedTargetsAreRefused(t *testing.T) {
	for _, text := range []string{"", "localhost", ":1", "localhost:65536", "127.0.0.1:1,", "http://localhost:1"} {
		if _, err := ParseTarget(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
