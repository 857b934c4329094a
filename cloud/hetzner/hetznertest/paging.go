package hetznertest

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	defaultPageSize = 25
	largestPageSize = 50
)

// page answers with the part of a list that the query asks for.
func page[T any](c *call, key string, items []T, render func(T) object) (any, error) {
	number, numberErr := c.positive("page", 1)
	size, sizeErr := c.positive("per_page", defaultPageSize)
	if err := cmp.Or(numberErr, sizeErr); err != nil {
		return nil, err
	}
	size = min(size, largestPageSize)
	last := max((len(items)+size-1)/size, 1)

	pagination := object{"page": number, "per_page": size, "previous_page": orNull(number - 1), "next_page": nil,
		"last_page": last, "total_entries": len(items)}
	if number < last {
		pagination["next_page"] = number + 1
		c.link("next", number+1)
	}
	if number > 1 {
		c.link("prev", number-1)
	}
	if c.sim.quirks.UnknownTotals {
		pagination["last_page"], pagination["total_entries"] = nil, nil
	}
	start := min(min(number-1, last)*size, len(items))
	shown := items[start:min(start+size, len(items))]
	return object{key: each(shown, render), "meta": object{"pagination": pagination}}, nil
}

func (c *call) link(relation string, number int) {
	query := c.query()
	query.Set("page", strconv.Itoa(number))
	c.header.Add("Link", fmt.Sprintf("</%s%s?%s>; rel=%q", version, c.request.Path, query.Encode(), relation))
}

func (c *call) positive(parameter string, fallback int) (int, error) {
	if !c.query().Has(parameter) {
		return fallback, nil
	}
	value, err := strconv.Atoi(c.query().Get(parameter))
	return value, require(err == nil && value > 0, parameter, "must be a positive number")
}

// filter keeps the items whose value is one of the parameter's, if the query has it.
func filter[T any](c *call, parameter string, items []T, value func(T) string) []T {
	wanted := c.query()[parameter]
	if len(wanted) == 0 {
		return items
	}
	return slices.DeleteFunc(items, func(item T) bool { return !slices.Contains(wanted, value(item)) })
}

// order sorts items as the query asks, by any of the given fields.
func order[T any](c *call, items []T, fields map[string]func(a, b T) int) error {
	for _, key := range slices.Backward(c.query()["sort"]) {
		field, direction, _ := strings.Cut(key, ":")
		compare := fields[field]
		switch {
		case compare == nil || !slices.Contains([]string{"", "asc", "desc"}, direction):
			return invalid("sort", "is not a field and a direction")
		case direction == "desc":
			slices.SortStableFunc(items, func(a, b T) int { return compare(b, a) })
		default:
			slices.SortStableFunc(items, compare)
		}
	}
	return nil
}
