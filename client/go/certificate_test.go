package stampede

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"testing"
	"time"
)

func TestChainIsPresentableOnlyIfAServerWouldFindItStrong(t *testing.T) {
	strong, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	smallCurve, err := ecdsa.GenerateKey(elliptic.P224(), rand.Reader)
	check(t, err)
	short, err := rsa.GenerateKey(rand.Reader, 1024)
	check(t, err)
	issue := func(name string, key crypto.Signer, algorithm x509.SignatureAlgorithm) []byte {
		template := x509.Certificate{
			Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(time.Hour), SignatureAlgorithm: algorithm,
		}
		root := x509.Certificate{Subject: pkix.Name{CommonName: "root"}}
		der, err := x509.CreateCertificate(rand.Reader, &template, &root, key.Public(), strong)
		check(t, err)
		return der
	}
	const sound, broken = x509.ECDSAWithSHA256, x509.ECDSAWithSHA1
	leaf := issue("leaf", strong, sound)
	for name, each := range map[string]struct {
		chain [][]byte
		want  bool
	}{
		"strong":             {[][]byte{leaf, issue("middle", strong, sound)}, true},
		"SHA-1 root":         {[][]byte{leaf, issue("root", strong, broken)}, true},
		"SHA-1 intermediate": {[][]byte{leaf, issue("middle", strong, broken)}, false},
		"short intermediate": {[][]byte{leaf, issue("middle", short, sound)}, false},
		"short leaf":         {[][]byte{issue("leaf", short, sound)}, false},
		"small curve":        {[][]byte{issue("leaf", smallCurve, sound)}, false},
	} {
		config := tls.Config{Certificates: []tls.Certificate{{Certificate: each.chain}}}
		if got := isPresentable(&config); got != each.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
