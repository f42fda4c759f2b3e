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

// budgets refuses only a budget that somebody has edited, since a snapshot has no malformed selector.
func budgets(s *saved.Snapshot) (objects []apps.Object, err error) {
	for _, b := range s.Budgets {
		object := apps.Object{API: budget(b)}
		if err := object.AdmitSpec(); err != nil {
			return nil, fmt.Errorf("budget %s/%s: %w", b.Namespace, b.Name, err)
		}
		objects = append(objects, object)
	}
	return objects, nil
}

// volumes makes the volumes and their claims. A claim that has no volume yet gets a zonal one.
func volumes(s *saved.Snapshot) (objects []apps.Object, simplified []string) {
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
	for _, v := range s.Volumes {
		var left simplifier
		if v.Nodes = left.nodeSelector(v.Nodes); len(left) > 0 {
			simplified = append(simplified, left.of("volume "+v.Name))
		}
		objects = append(objects, apps.Object{API: volume(v)})
		claim(v.Namespace, v.Claim, v.Name)
	}
	for _, w := range s.Workloads {
		for _, pod := range w.Pods {
			for _, name := range pod.Claims {
				claim(w.Namespace, name, "")
			}
		}
	}
	return objects, simplified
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
	default: // no driver has to detach the volume
		spec.NFS = &corev1.NFSVolumeSource{Path: "/"}
	}
	return &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: v.Name}, Spec: spec}
}
