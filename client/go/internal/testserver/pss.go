package testserver

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"testing"
)

// PSSParameters are those of RFC 4055. An unset hash is SHA-1, and the least salt has 20 bytes.
type PSSParameters struct {
	Hash pkix.AlgorithmIdentifier `asn1:"optional,explicit,tag:0"`
	Mask Mask                     `asn1:"optional,explicit,tag:1"`
}

// A Mask is a mask generation function with its hash.
type Mask struct {
	Function asn1.ObjectIdentifier
	Hash     pkix.AlgorithmIdentifier
}

// Hashes for PSSParameters.
var (
	SHA256 = pkix.AlgorithmIdentifier{Algorithm: asn1.ObjectIdentifier{2, 16, 840, 1, 101, 3, 4, 2, 1}}
	SHA384 = pkix.AlgorithmIdentifier{Algorithm: asn1.ObjectIdentifier{2, 16, 840, 1, 101, 3, 4, 2, 2}}
)

// MGF1 returns that function over a hash.
func MGF1(hash pkix.AlgorithmIdentifier) Mask {
	return Mask{asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 1, 8}, hash}
}

// PSSKeyPEM is KeyPEM under the PSS OID. The parameters may be nil.
func PSSKeyPEM(t testing.TB, number int, parameters *PSSParameters) string {
	algorithm := pkix.AlgorithmIdentifier{Algorithm: asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 1, 10}}
	if parameters != nil {
		encoded, err := asn1.Marshal(*parameters)
		Check(t, err)
		algorithm.Parameters.FullBytes = encoded
	}
	der, err := asn1.Marshal(struct {
		Version   int
		Algorithm pkix.AlgorithmIdentifier
		Key       []byte
	}{0, algorithm, x509.MarshalPKCS1PrivateKey(Key(number))})
	Check(t, err)
	return encodePEM("PRIVATE KEY", der)
}
