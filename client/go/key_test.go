package stampede

import (
	"bytes"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"slices"
	"testing"

	"stampede.example/stampede/internal/testserver"
)

func TestAVersionHasItsCertificates(t *testing.T) {
	root := &x509.Certificate{Subject: pkix.Name{CommonName: "root"}, IsCA: true, BasicConstraintsValid: true}
	issue := func(template *x509.Certificate, key int) []byte {
		der, err := x509.CreateCertificate(rand.Reader, template, root, publicKey(key), testserver.Key(spareKey))
		check(t, err)
		return der
	}
	chain := [][]byte{issue(&x509.Certificate{Subject: pkix.Name{CommonName: "leaf"}}, signingKey), issue(root, spareKey)}
	keys := standardKeys(t)
	keys.Write(t, "jwt.crt", string(chain[0]))
	keys.Write(t, "jwt.cer", string(chain[1]))
	client := newClient(t, testserver.Start(t, keys).Address, Config{})

	for name, want := range map[string][][]byte{"jwt": chain, "wrap": nil} {
		key, err := client.Key(t.Context(), name)
		check(t, err)
		if got := key.Version(0).Certificates; !slices.EqualFunc(got, want, bytes.Equal) {
			t.Errorf("%s has the certificates %x; want %x", name, got, want)
		}
	}
}
