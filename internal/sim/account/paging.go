package account

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
)

// paging is a request for one page, with the operation's usual and largest page sizes.
type paging struct {
	token          *string
	size           *int32
	usual, largest int
}

const tokenPrefix = "page-"

// page describes the next page of items, leaving out those that describe declines.
func page[T, D any](env *Environment, items []T, p paging, describe func(T) (D, bool)) ([]D, *string, error) {
	size, start := p.usual, 0
	if p.size != nil {
		size = int(*p.size)
	}
	if size < 1 || size > p.largest {
		return nil, nil, invalid("The page size %d is not between 1 and %d", size, p.largest)
	}
	size = env.shorten(size)
	if p.token != nil {
		position, err := strconv.ParseUint(strings.TrimPrefix(*p.token, tokenPrefix), 10, 31)
		if err != nil {
			return nil, nil, &Error{
				http.StatusBadRequest, "InvalidNextToken", "The token '" + *p.token + "' is invalid.",
			}
		}
		start = int(position)
	}
	described := []D{}
	for position := start; position < len(items); position++ {
		description, ok := describe(items[position])
		if !ok {
			continue
		}
		if len(described) == size {
			return described, new(tokenPrefix + strconv.Itoa(position)), nil
		}
		described = append(described, description)
	}
	return described, nil, nil
}

func (e *Environment) shorten(size int) int { return min(size, cmp.Or(e.Faults.PageSize, size)) }

func itself[T any](value T) (T, bool) { return value, true }
