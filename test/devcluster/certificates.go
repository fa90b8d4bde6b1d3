package devcluster

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// certificates is one self-signed pair, in PEM, that every server of the cluster
// presents and that also signs service account tokens.
type certificates struct {
	cert, key []byte
	dir       string
}

func (c certificates) certFile() string { return filepath.Join(c.dir, "tls.crt") }
func (c certificates) keyFile() string  { return filepath.Join(c.dir, "tls.key") }

// newCertificates makes a pair that Kueue's certificate rotator accepts both as
// its CA and as its server's, and so leaves alone: RSA, valid for over 90 days,
// and with its two names.
func newCertificates(dir, address string) (certificates, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return certificates{}, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "devcluster"},
		DNSNames:              []string{"kueue-ca", "kueue-webhook-service." + kueueNamespace + ".svc"},
		IPAddresses:           []net.IP{net.ParseIP(address)},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().AddDate(1, 0, 0),
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
		IsCA:                  true,
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return certificates{}, err
	}
	c := certificates{dir: dir}
	var certErr, keyErr error
	c.cert, certErr = cert.EncodeCertificates(&x509.Certificate{Raw: signed})
	c.key, keyErr = keyutil.MarshalPrivateKeyToPEM(key)
	return c, errors.Join(certErr, keyErr, os.WriteFile(c.certFile(), c.cert, 0o600), os.WriteFile(c.keyFile(), c.key, 0o600))
}
