package rehearsal

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/noderoll/noderoll/internal/saved"
	"github.com/noderoll/noderoll/internal/sim/apps"
)

// budgetsAndVolumes makes the objects that are not workloads. A claim that has no volume yet gets a zonal one.
func budgetsAndVolumes(s *saved.Snapshot) ([]apps.Object, error) {
	var objects []apps.Object
	claimed := map[[2]string]bool{}
	claim := func(namespace, name, volume string) {
		if at := [2]string{namespace, name}; !claimed[at] {
			claimed[at] = true
			objects = append(objects, apps.Object{API: &corev1.PersistentVolumeClaim{
				ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
				Spec:       corev1.PersistentVolumeClaimSpec{VolumeName: volume},
			}})
		}
	}
	add := func(what string, object apps.Object) error {
		if err := object.AdmitSpec(); err != nil {
			return fmt.Errorf("%s %s: %w", what, object.API.GetName(), err)
		}
		objects = append(objects, object)
		return nil
	}
	for _, b := range s.Budgets {
		if err := add("budget", apps.Object{API: budget(b)}); err != nil {
			return nil, err
		}
	}
	for _, v := range s.Volumes {
		if err := add("volume", apps.Object{API: volume(v)}); err != nil {
			return nil, err
		}
		claim(v.Namespace, v.Claim, v.Name)
	}
	for _, w := range s.Workloads {
		for _, pod := range w.Pods {
			for _, name := range pod.Claims {
				claim(w.Namespace, name, "")
			}
		}
	}
	return objects, nil
}

func budget(b saved.Budget) *policyv1.PodDisruptionBudget {
	object := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: b.Namespace, Name: b.Name},
		Spec: policyv1.PodDisruptionBudgetSpec{
			Selector: b.Selector, MinAvailable: b.MinAvailable, MaxUnavailable: b.MaxUnavailable,
		},
	}
	if b.SyncFailed {
		object.Spec.MinAvailable, object.Spec.MaxUnavailable = nil, new(intstr.FromInt32(0))
	}
	if b.AlwaysAllow {
		object.Spec.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow)
	}
	if b.Operator != "" {
		object.OwnerReferences = ownedBy(b.Operator, b.Name)
	}
	return object
}

func volume(v saved.Volume) *corev1.PersistentVolume {
	spec := corev1.PersistentVolumeSpec{AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}}
	if v.Shared {
		spec.AccessModes[0] = corev1.ReadWriteMany
	}
	if v.Nodes != nil {
		spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: v.Nodes}
	}
	switch {
	case v.Local:
		spec.Local = &corev1.LocalVolumeSource{Path: "/mnt"}
	case v.Attached:
		spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: apps.ZonalDriver, VolumeHandle: v.Name}
	default: // nothing has to detach it
		spec.NFS = &corev1.NFSVolumeSource{Path: "/"}
	}
	return &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: v.Name}, Spec: spec}
}
