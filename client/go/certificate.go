package stampede

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"slices"
	"time"
)

// isPresentable reports whether the client's certificate, if any, is valid now, and its chain
// strong enough for a server to take it.
func isPresentable(config *tls.Config) bool {
	if len(config.Certificates) == 0 {
		return true
	}
	chain, err := x509.ParseCertificates(slices.Concat(config.Certificates[0].Certificate...))
	if err != nil {
		return false
	}
	leaf, present := chain[0], time.Now()
	if key, isEC := leaf.PublicKey.(*ecdsa.PublicKey); isEC && key.Params().BitSize < 256 {
		return false
	}
	return !present.Before(leaf.NotBefore) && !present.After(leaf.NotAfter) && !slices.ContainsFunc(chain, isWeak)
}

func isWeak(certificate *x509.Certificate) bool {
	if key, isRSA := certificate.PublicKey.(*rsa.PublicKey); isRSA && key.Size() < 2048/8 {
		return true
	}
	// Nobody checks a root's own signature.
	broken := []x509.SignatureAlgorithm{x509.MD5WithRSA, x509.SHA1WithRSA, x509.ECDSAWithSHA1}
	return slices.Contains(broken, certificate.SignatureAlgorithm) &&
		!bytes.Equal(certificate.RawIssuer, certificate.RawSubject)
}
