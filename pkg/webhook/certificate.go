package webhook

import (
	"crypto/tls"
	"fmt"

	"github.com/open-policy-agent/cert-controller/pkg/rotator"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/migslice/migslice/pkg/api"
)

const (
	// SecretName is the Secret with the serving certificate.
	SecretName = "migslice-webhook-tls"
	// secretMountPath is where the chart mounts it, which the rotator insists on.
	secretMountPath = "/etc/migslice/tls"
)

// servingCertificate follows the Secret through the API. A mounted Secret would
// show a new certificate only a minute later, also on the first install.
type servingCertificate struct {
	namespace string
	informer  cache.SharedIndexInformer
}

func watchCertificate(client kubernetes.Interface, namespace string) servingCertificate {
	return servingCertificate{namespace, coreinformers.NewFilteredSecretInformer(client, namespace, 0, nil, func(options *metav1.ListOptions) {
		options.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, SecretName).String()
	})}
}

func (s servingCertificate) current() (*tls.Certificate, error) {
	secret, err := corelisters.NewSecretLister(s.informer.GetIndexer()).Secrets(s.namespace).Get(SecretName)
	if err != nil {
		return nil, err
	}
	certificate, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	if err != nil {
		return nil, fmt.Errorf("read the certificate in Secret %s: %w", SecretName, err)
	}
	return &certificate, nil
}

// issueCertificate keeps a valid certificate in the Secret, and its CA in the
// webhook configurations. Every replica may do so.
func issueCertificate(mgr manager.Manager, namespace string) error {
	return rotator.AddRotator(mgr, &rotator.CertRotator{
		SecretKey:      types.NamespacedName{Namespace: namespace, Name: SecretName},
		CertDir:        secretMountPath,
		CAName:         "migslice-ca",
		CAOrganization: "migslice",
		// Each replica has a Service of its own.
		DNSName: "*." + namespace + ".svc",
		Webhooks: []rotator.WebhookInfo{
			{Name: api.WebhookConfigurationName, Type: rotator.Mutating},
			{Name: api.WebhookConfigurationName, Type: rotator.Validating},
		},
		IsReady: make(chan struct{}),
	})
}
