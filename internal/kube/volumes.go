package kube

import (
	"context"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/noderoll/noderoll/internal/cluster"
)

// Volumes lists the PersistentVolumes by the namespace/name of their claim.
func (c *Client) Volumes(ctx context.Context) (map[string]cluster.Volume, error) {
	volumes := map[string]cluster.Volume{}
	list := c.resource(corev1.SchemeGroupVersion, "persistentvolumes")
	err := pages(ctx, "PersistentVolumes", metav1.ListOptions{}, list, func(page *corev1.PersistentVolumeList) {
		for i := range page.Items {
			if v := &page.Items[i]; isClaimed(v) {
				volumes[v.Spec.ClaimRef.Namespace+"/"+v.Spec.ClaimRef.Name] = toVolume(v)
			}
		}
	})
	return volumes, err
}

// isClaimed is false of a released volume, which still names its claim. That name may since have gone to another.
func isClaimed(v *corev1.PersistentVolume) bool {
	return v.Spec.ClaimRef != nil && v.Status.Phase != corev1.VolumeReleased
}

// zonalKey matches the labels of zones and regions, Kubernetes's own and those of CSI drivers.
var zonalKey = regexp.MustCompile(`/(zone|zone-id|region)$`)

func toVolume(v *corev1.PersistentVolume) cluster.Volume {
	volume := cluster.Volume{Name: v.Name, Local: v.Spec.Local != nil || v.Spec.HostPath != nil}
	volume.Shared = slices.Contains(v.Spec.AccessModes, corev1.ReadWriteMany) ||
		slices.Contains(v.Spec.AccessModes, corev1.ReadOnlyMany)
	if v.Spec.NodeAffinity == nil || v.Spec.NodeAffinity.Required == nil {
		return volume
	}
	volume.Bound, volume.Placement.NodeAffinity = true, v.Spec.NodeAffinity.Required
	for _, term := range v.Spec.NodeAffinity.Required.NodeSelectorTerms {
		volume.Local = volume.Local || len(term.MatchFields) > 0
		for _, expression := range term.MatchExpressions {
			volume.Local = volume.Local || expression.Key == corev1.LabelHostname
			volume.Pinned = volume.Pinned || !zonalKey.MatchString(expression.Key)
		}
	}
	return volume
}

// Attachments lists which PersistentVolumes are attached to which nodes.
func (c *Client) Attachments(ctx context.Context) ([]cluster.Attachment, error) {
	attachments := []cluster.Attachment{}
	list := c.resource(storagev1.SchemeGroupVersion, "volumeattachments")
	err := pages(ctx, "VolumeAttachments", metav1.ListOptions{}, list, func(page *storagev1.VolumeAttachmentList) {
		for i := range page.Items {
			if spec := &page.Items[i].Spec; spec.Source.PersistentVolumeName != nil {
				attachments = append(attachments, cluster.Attachment{Node: spec.NodeName, Volume: *spec.Source.PersistentVolumeName})
			}
		}
	})
	return attachments, err
}
