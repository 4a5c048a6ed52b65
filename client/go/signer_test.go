package stampede

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"stampede.example/stampede/internal/testserver"
)

func standardSigner(t *testing.T) *Signer {
	_, client := startStandard(t)
	signer, err := client.Signer(t.Context(), "jwt", 0)
	check(t, err)
	return signer
}

func selfSigned(t *testing.T, signer *Signer, algorithm x509.SignatureAlgorithm) *x509.Certificate {
	template := &x509.Certificate{
		DNSNames: []string{"service.example"}, NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true, SignatureAlgorithm: algorithm,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, signer.Public(), signer)
	check(t, err)
	certificate, err := x509.ParseCertificate(der)
	check(t, err)
	return certificate
}

func TestSignerCreatesCertificates(t *testing.T) {
	signer := standardSigner(t)
	for _, algorithm := range []x509.SignatureAlgorithm{x509.SHA256WithRSA, x509.SHA512WithRSA, x509.SHA384WithRSAPSS} {
		certificate := selfSigned(t, signer, algorithm)
		check(t, certificate.CheckSignatureFrom(certificate))
	}
}

func TestSignerServesTLSHandshakes(t *testing.T) {
	signer := standardSigner(t)
	certificate := selfSigned(t, signer, x509.SHA256WithRSA)
	roots := x509.NewCertPool()
	roots.AddCert(certificate)
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		t.Run(tls.VersionName(version), func(t *testing.T) {
			near, far := net.Pipe()
			defer near.Close()
			served := make(chan error, 1)
			go func() {
				defer far.Close()
				served <- tls.Server(far, &tls.Config{
					Certificates: []tls.Certificate{{Certificate: [][]byte{certificate.Raw}, PrivateKey: signer}},
				}).Handshake()
			}()
			check(t, tls.Client(near, &tls.Config{
				RootCAs: roots, ServerName: "service.example", MinVersion: version, MaxVersion: version,
			}).Handshake())
			check(t, receive(t, served))
		})
	}
}

func TestKeyWithPSSParametersSignsAsAskedOrIsRefused(t *testing.T) {
	client := newClient(t, testserver.Start(t, testserver.NewFolder(t, map[string]string{
		"free.pem":    testserver.PSSKeyPEM(t, signingKey, nil),
		"matched.pem": testserver.PSSKeyPEM(t, signingKey, &testserver.PSSParameters{Hash: testserver.SHA256, Mask: testserver.MGF1(testserver.SHA256)}),
		"sha1.pem":    testserver.PSSKeyPEM(t, signingKey, &testserver.PSSParameters{Hash: testserver.SHA256}),
		"sha384.pem":  testserver.PSSKeyPEM(t, signingKey, &testserver.PSSParameters{Hash: testserver.SHA256, Mask: testserver.MGF1(testserver.SHA384)}),
	})).Address, Config{})
	digest := numbered(0).Digest
	options := &rsa.PSSOptions{SaltLength: rsa.PSSSaltLengthEqualsHash, Hash: crypto.SHA256}
	for _, name := range []string{"free", "matched"} {
		signer, err := client.Signer(t.Context(), name, 0)
		check(t, err)
		signature, err := signer.Sign(nil, digest, options)
		check(t, err)
		check(t, rsa.VerifyPSS(publicKey(signingKey), crypto.SHA256, digest, signature, options))
	}
	for name, cause := range map[string]string{"sha1": "SHA-1 as its mask hash", "sha384": "SHA-384 as its mask hash"} {
		_, err := client.Signer(t.Context(), name, 0)
		expectError(t, err, codes.FailedPrecondition, ErrPSSRestricted)
		if err != nil && !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v", err)
		}
	}
	signer, err := client.Signer(t.Context(), "matched", 0)
	check(t, err)
	for _, options := range []crypto.SignerOpts{crypto.SHA256, &rsa.PSSOptions{SaltLength: 19, Hash: crypto.SHA256}} {
		if _, err := signer.Sign(nil, digest, options); status.Code(err) != codes.FailedPrecondition {
			t.Errorf("%v gave %v", options, err)
		}
	}
}

func TestSignerReadsSaltLengthsAsCryptoRSADoes(t *testing.T) {
	signer := standardSigner(t)
	digest := numbered(0).Digest
	for asked, want := range map[int]int{rsa.PSSSaltLengthAuto: 222, rsa.PSSSaltLengthEqualsHash: 32, 7: 7} {
		signature, err := signer.Sign(nil, digest, &rsa.PSSOptions{SaltLength: asked, Hash: crypto.SHA256})
		check(t, err)
		check(t, rsa.VerifyPSS(publicKey(signingKey), crypto.SHA256, digest, signature, &rsa.PSSOptions{SaltLength: want}))
	}
	for _, asked := range []int{-2, 223, 1 << 30} {
		_, err := signer.Sign(nil, digest, &rsa.PSSOptions{SaltLength: asked, Hash: crypto.SHA256})
		expectError(t, err, codes.InvalidArgument, ErrSaltTooLong)
	}
	for _, options := range []crypto.SignerOpts{nil, crypto.Hash(0), crypto.MD5SHA1, crypto.Hash(999)} {
		_, err := signer.Sign(nil, digest, options)
		expectError(t, err, codes.InvalidArgument, ErrInvalidHash)
	}
}

func TestOnlyAnEnabledVersionOfTheRightPurposeIsPinned(t *testing.T) {
	keys := standardKeys(t)
	keys.Write(t, "jwt.v2.pem", testserver.KeyPEM(spareKey))
	keys.Write(t, "jwt.yaml", "{primary: 2, disabled: [1]}")
	client := newClient(t, testserver.Start(t, keys).Address, Config{})
	_, err := client.Signer(t.Context(), "jwt", 1)
	expectError(t, err, codes.FailedPrecondition, ErrVersionDisabled)
	_, err = client.Signer(t.Context(), "jwt", 3)
	expectError(t, err, codes.NotFound, ErrVersionNotFound)
	_, err = client.Signer(t.Context(), "absent", 0)
	expectError(t, err, codes.NotFound, ErrKeyNotFound)
	_, err = client.Signer(t.Context(), "wrap", 0)
	expectError(t, err, codes.FailedPrecondition, ErrWrongPurpose)
}

func TestOverwrittenKeyFailsAPinnedSignerAndMovesWithPrimary(t *testing.T) {
	keys := standardKeys(t)
	server := testserver.Start(t, keys)
	client := newClient(t, server.Address, Config{KeyTTL: time.Hour})
	old, err := client.Signer(t.Context(), "jwt", 0)
	check(t, err)
	keys.Write(t, "jwt.pem", testserver.KeyPEM(spareKey))
	server.Reload()
	eventually(t, "the key is replaced", func() bool { return server.JWKS(t, "jwt")[old.KID()] == nil })

	digest := numbered(0).Digest
	_, err = old.Sign(nil, digest, crypto.SHA256)
	expectError(t, err, codes.FailedPrecondition, ErrKIDMismatch)
	var kid string
	var signature []byte
	check(t, client.WithPrimary(t.Context(), "jwt", func(signer *Signer) (err error) {
		kid = signer.KID()
		signature, err = signer.Sign(nil, digest, crypto.SHA256)
		return err
	}))
	check(t, rsa.VerifyPKCS1v15(server.JWKS(t, "jwt")[kid], crypto.SHA256, digest, signature))
}

func TestRetiredVersionVerifiesButDoesNotSign(t *testing.T) {
	keys := standardKeys(t)
	keys.Write(t, "jwt.v2.pem", testserver.KeyPEM(spareKey))
	keys.Write(t, "jwt.yaml", "primary: 1")
	server := testserver.Start(t, keys)
	client := newClient(t, server.Address, Config{KeyTTL: time.Hour})
	old, err := client.Signer(t.Context(), "jwt", 0)
	check(t, err)
	digest := numbered(0).Digest
	signature, err := old.Sign(nil, digest, crypto.SHA256)
	check(t, err)

	keys.Write(t, "jwt.yaml", "{primary: 2, retired: [1]}")
	server.Reload()
	eventually(t, "the pinned signer fails", func() bool {
		_, err = old.Sign(nil, digest, crypto.SHA256)
		return err != nil
	})
	expectError(t, err, codes.FailedPrecondition, ErrVersionDisabled)
	var tried []uint32
	check(t, client.WithPrimary(t.Context(), "jwt", func(signer *Signer) error {
		tried = append(tried, signer.Version())
		_, err := signer.Sign(nil, digest, crypto.SHA256)
		return err
	}))
	if !slices.Equal(tried, []uint32{1, 2}) {
		t.Errorf("WithPrimary tried the versions %v", tried)
	}

	key, err := client.Key(t.Context(), "jwt")
	check(t, err)
	if !key.Version(1).Enabled || !key.Version(1).Retired || key.Version(2).Retired {
		t.Errorf("got %+v", key.Versions)
	}
	_, err = client.Signer(t.Context(), "jwt", 1)
	expectError(t, err, codes.FailedPrecondition, ErrVersionDisabled)
	for _, version := range []uint32{0, 1} {
		_, err = client.Verify(t.Context(), VerifyRequest{
			Key: "jwt", Version: version, Padding: PKCS1v15, Hash: crypto.SHA256, Digest: digest, Signature: signature,
		})
		check(t, err)
	}
}

func TestPromotionIsSeenOnceTheKeyIsTenSecondsOld(t *testing.T) {
	keys := standardKeys(t)
	server := testserver.Start(t, keys)
	client := newClient(t, server.Address, Config{})
	primaryAfter := func(age time.Duration) uint32 {
		if cached := client.keys.load("jwt"); cached != nil {
			cached.fetched = now() - age
		}
		signer, err := client.Signer(t.Context(), "jwt", 0)
		check(t, err)
		return signer.Version()
	}
	primaryAfter(0)
	keys.Write(t, "jwt.v2.pem", testserver.KeyPEM(spareKey))
	keys.Write(t, "jwt.yaml", "{primary: 2, jwks: true}")
	server.Reload()
	eventually(t, "the server has promoted it", func() bool {
		listed, err := client.ListKeys(t.Context())
		return err == nil && listed[1].Version(0).Version == 2
	})
	if young, old := primaryAfter(5*time.Second), primaryAfter(10*time.Second); young != 1 || old != 2 {
		t.Errorf("the primary is %d after 5 s, and %d after 10 s", young, old)
	}
}

func TestPublicKeysAreCached(t *testing.T) {
	server, _ := startStandard(t)
	client := newClient(t, server.Address, Config{KeyTTL: time.Hour})
	var callers sync.WaitGroup
	for range 200 {
		callers.Go(func() {
			if key, err := client.Key(t.Context(), "jwt"); err != nil || !key.Version(0).PublicKey.Equal(publicKey(signingKey)) {
				t.Errorf("got %v, with error %v", key, err)
			}
		})
	}
	callers.Wait()
	eventually(t, "the fetch is counted", func() bool { return server.Metric(t, "requests_total", "GetKey") > 0 })
	if fetches := server.Metric(t, "requests_total", "GetKey"); fetches > 10 {
		t.Errorf("the key was fetched %d times", fetches)
	}
}
