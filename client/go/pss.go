package stampede

import (
	"crypto"
	"crypto/rsa"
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

// pssLimits is what a SubjectPublicKeyInfo says of a version's signatures. The zero value allows any.
type pssLimits struct {
	pssOnly    bool
	hash, mask crypto.Hash
	minSalt    int
}

func pssLimitsOf(name string, version *KeyVersion) (pssLimits, *Error) {
	var info struct{ Algorithm pkix.AlgorithmIdentifier }
	var parameters struct {
		Hash pkix.AlgorithmIdentifier `asn1:"optional,explicit,tag:0"`
		Mask struct {
			Function asn1.ObjectIdentifier
			Hash     pkix.AlgorithmIdentifier
		} `asn1:"optional,explicit,tag:1"`
		SaltLength int `asn1:"optional,explicit,tag:2,default:20"`
	}
	_, err := asn1.Unmarshal(version.DER, &info)
	limits := pssLimits{pssOnly: info.Algorithm.Algorithm.Equal(pssOID)}
	if encoded := info.Algorithm.Parameters.FullBytes; limits.pssOnly && len(encoded) > 0 {
		_, err = asn1.Unmarshal(encoded, &parameters)
		limits.hash = hashesByOID[parameters.Hash.Algorithm.String()]
		limits.mask = hashesByOID[parameters.Mask.Hash.Algorithm.String()]
		limits.minSalt = parameters.SaltLength
	}
	if err != nil {
		return limits, newError(codes.Internal, ErrMalformedReply,
			"version %d of key %q has no usable SubjectPublicKeyInfo", version.Version, name)
	}
	return limits, nil
}

// checkMask refuses a version whose PSS parameters give MGF1 a hash of its own. The server would
// obey them, and crypto/rsa can neither ask for nor verify such a signature. The server itself
// refuses to sign in any other conflict with the parameters.
func checkMask(name string, version *KeyVersion) *Error {
	limits, err := pssLimitsOf(name, version)
	if err == nil && limits.hash != limits.mask {
		return newError(codes.FailedPrecondition, ErrPSSRestricted,
			"version %d of key %q signs %v digests with %v as its mask hash (MGF1), which crypto/rsa and "+
				"JWT libraries cannot verify", version.Version, name, limits.hash, limits.mask)
	}
	return err
}

// verifyPSS is [rsa.VerifyPSS] for a salt of at least minSalt bytes, and of exactly salt unless
// that is nil.
func verifyPSS(public *rsa.PublicKey, hash crypto.Hash, digest, signature []byte, minSalt int, salt *uint32) error {
	with := func(length int) error {
		return rsa.VerifyPSS(public, hash, digest, signature, &rsa.PSSOptions{SaltLength: length})
	}
	switch {
	case salt != nil && (*salt > maxModulusBytes || int(*salt) < minSalt):
		return rsa.ErrVerification
	case salt != nil && *salt > 0:
		return with(int(*salt))
	}
	if err := with(rsa.PSSSaltLengthAuto); err != nil || salt == nil && minSalt == 0 {
		return err
	}
	// The signature is the key's own, but crypto/rsa takes 0 for any length and does not tell
	// which it found. So the lengths are tried in turn, the hash's first.
	hasSalt := hash.Size() >= minSalt && with(hash.Size()) == nil
	for length := public.Size() - hash.Size() - 2; !hasSalt && length >= max(minSalt, 1); length-- {
		hasSalt = with(length) == nil
	}
	if wantsSalt := salt == nil; hasSalt != wantsSalt {
		return rsa.ErrVerification
	}
	return nil
}
