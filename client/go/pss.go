package stampede

import (
	"crypto"
	"crypto/x509/pkix"
	"encoding/asn1"

	"google.golang.org/grpc/codes"
)

var pssOID = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 1, 10}

var hashesByOID = map[string]crypto.Hash{
	"":                       crypto.SHA1, // The default of RFC 4055, which DER leaves out.
	"1.3.14.3.2.26":          crypto.SHA1,
	"2.16.840.1.101.3.4.2.4": crypto.SHA224,
	"2.16.840.1.101.3.4.2.1": crypto.SHA256,
	"2.16.840.1.101.3.4.2.2": crypto.SHA384,
	"2.16.840.1.101.3.4.2.3": crypto.SHA512,
}

// checkMask refuses a version whose PSS parameters give MGF1 a hash of its own. The server would
// obey them, and crypto/rsa can neither ask for nor verify such a signature. The server itself
// refuses any other conflict with the parameters.
func checkMask(name string, version *KeyVersion) *Error {
	var info struct{ Algorithm pkix.AlgorithmIdentifier }
	var parameters struct {
		Hash pkix.AlgorithmIdentifier `asn1:"optional,explicit,tag:0"`
		Mask struct {
			Function asn1.ObjectIdentifier
			Hash     pkix.AlgorithmIdentifier
		} `asn1:"optional,explicit,tag:1"`
	}
	_, err := asn1.Unmarshal(version.DER, &info)
	if encoded := info.Algorithm.Parameters.FullBytes; info.Algorithm.Algorithm.Equal(pssOID) && len(encoded) > 0 {
		_, err = asn1.Unmarshal(encoded, &parameters)
	}
	if err != nil {
		return newError(codes.Internal, ErrMalformedReply,
			"version %d of key %q has no usable SubjectPublicKeyInfo", version.Version, name)
	}
	hash, mask := hashesByOID[parameters.Hash.Algorithm.String()], hashesByOID[parameters.Mask.Hash.Algorithm.String()]
	if hash != mask {
		return newError(codes.FailedPrecondition, ErrPSSRestricted,
			"version %d of key %q signs %v digests with %v as its mask hash (MGF1), which crypto/rsa and "+
				"JWT libraries cannot verify", version.Version, name, hash, mask)
	}
	return nil
}
