package sim

import (
	"fmt"
	"reflect"

	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

// imageCatalog makes machine images, and knows how each one's nodes behave.
type imageCatalog struct {
	ec2        *account.Images
	behaviours map[string]scenario.Image // by ID
	first      []firstImage
}

// firstImage is an image that groups begin with, as their old one or their new.
type firstImage struct {
	id  string
	new bool
}

// shared gives the groups whose images behave alike the same one, as in most clusters.
func (c *imageCatalog) shared(behaviour scenario.Image, isNew bool) string {
	for _, image := range c.first {
		if image.new == isNew && reflect.DeepEqual(c.behaviours[image.id], behaviour) {
			return image.id
		}
	}
	id := c.add(behaviour)
	c.first = append(c.first, firstImage{id, isNew})
	return id
}

func (c *imageCatalog) add(behaviour scenario.Image) string {
	id := c.ec2.Put(account.Image{Name: fmt.Sprintf("node-%d", len(c.behaviours)+1)})
	c.behaviours[id] = behaviour
	return id
}
