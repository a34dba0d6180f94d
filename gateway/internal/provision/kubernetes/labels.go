package kubernetes

import (
	"crypto/sha256"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// A sandbox's claim, Pod and NetworkPolicy have the same name and labels. A label cannot
// hold every name, so the template's and the sandbox's are also annotations with the same keys.
const (
	labelManagedBy  = "app.kubernetes.io/managed-by"
	labelFormat     = "sandgate.format"
	labelGateway    = "sandgate.gateway"
	labelTemplate   = "sandgate.template"
	labelSandbox    = "sandgate.sandbox"
	annotationOwner = "sandgate.owner"

	// labelApp has the value appName on what the Helm chart makes for the gateway itself.
	labelApp = "app.kubernetes.io/name"
	appName  = "sandgate"

	format = "1"
)

// shorten turns a name into at most 41 characters of a DNS label. A hash keeps apart the names that would look alike.
func shorten(name string) string {
	plain := strings.NewReplacer(".", "-", "_", "-").Replace(strings.ToLower(name))
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%.24s-%x", plain, sum[:8])
}

func labelValue(name string) string {
	if len(validation.IsValidLabelValue(name)) == 0 {
		return name
	}
	return shorten(name)
}

// objectName is the cluster's name for each of a sandbox's objects.
func (p *Provisioner) objectName(name string) string {
	return "sandgate-" + p.gatewayID + "-" + shorten(name)
}

func (p *Provisioner) metadata(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name: p.objectName(name),
		Labels: map[string]string{
			labelManagedBy: appName, labelFormat: format, labelGateway: p.gatewayID,
			labelTemplate: labelValue(p.template.Name), labelSandbox: labelValue(name),
		},
		Annotations: map[string]string{labelTemplate: p.template.Name, labelSandbox: name},
	}
}

// owns reports whether p created an object. Labels alone do not tell, since a copy of an object has them too.
func (p *Provisioner) owns(o metav1.Object) bool {
	return o.GetLabels()[labelGateway] == p.gatewayID && o.GetAnnotations()[labelTemplate] == p.template.Name &&
		o.GetName() == p.objectName(o.GetAnnotations()[labelSandbox])
}

func checkFormat(o metav1.Object) error {
	if found := o.GetLabels()[labelFormat]; found != format {
		return fmt.Errorf("%s has format %q, and this version reads %s: upgrade sandgate", o.GetName(), found, format)
	}
	return nil
}
