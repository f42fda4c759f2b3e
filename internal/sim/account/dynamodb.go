package account

import (
	"maps"
	"math"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	ddbtypes "github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// DynamoDB holds tables, and counts the request units that are used.
type DynamoDB struct {
	env         *Environment
	tables      map[string]*table // by ARN
	units       Units
	largestItem int
}

const (
	maxItemBytes   = 400 << 10
	maxPageBytes   = 1 << 20
	readUnitBytes  = 4 << 10
	writeUnitBytes = 1 << 10
)

// Units are the DynamoDB request units used, as on-demand billing counts them.
type Units struct{ Read, Write float64 }

// Units totals what every caller but Outsider has used.
func (s *DynamoDB) Units() Units { return s.units }

// LargestItem is the size in bytes, as DynamoDB counts it, of the largest item ever stored.
func (s *DynamoDB) LargestItem() int { return s.largestItem }

type item = map[string]ddbtypes.AttributeValue

type table struct {
	partitionKey, sortKey string
	partitions            map[string]map[string]*row
}

// row is the item under one key: nil while there is none.
type row struct {
	item item
	past history[item]
}

// CreateTable adds a table whose keys are strings. The sort key may be empty.
func (s *DynamoDB) CreateTable(name, partitionKey, sortKey string) {
	s.tables[s.env.tableARN(&name)] = &table{partitionKey, sortKey, map[string]map[string]*row{}}
}

func (s *DynamoDB) table(name *string) (*table, error) {
	if t, ok := s.tables[s.env.tableARN(name)]; ok {
		return t, nil
	}
	return nil, refusal("ResourceNotFoundException", "Requested resource not found")
}

func text(value ddbtypes.AttributeValue) string {
	if s, ok := value.(*ddbtypes.AttributeValueMemberS); ok {
		return s.Value
	}
	return ""
}

func (t *table) key(of item) item {
	key := item{t.partitionKey: of[t.partitionKey]}
	if t.sortKey != "" {
		key[t.sortKey] = of[t.sortKey]
	}
	return key
}

// row finds the place of an item or, if onlyKey, of a key that may hold nothing else.
func (s *DynamoDB) row(tableName *string, of item, onlyKey bool) (*row, error) {
	t, err := s.table(tableName)
	if err != nil {
		return nil, err
	}
	partition, sort := text(of[t.partitionKey]), text(of[t.sortKey])
	if partition == "" || t.sortKey != "" && sort == "" || onlyKey && len(of) != len(t.key(of)) {
		return nil, invalid("The provided key element does not match the schema")
	}
	if t.partitions[partition] == nil {
		t.partitions[partition] = map[string]*row{}
	}
	if t.partitions[partition][sort] == nil {
		t.partitions[partition][sort] = &row{}
	}
	return t.partitions[partition][sort], nil
}

func (s *DynamoDB) readRow(r *row, consistent *bool) item {
	if aws.ToBool(consistent) {
		return r.item
	}
	seen, _ := r.past.seen(s.env)
	return seen
}

func (s *DynamoDB) chargeRead(bytes int, consistent *bool) {
	used := wholeUnits(bytes, readUnitBytes)
	if !aws.ToBool(consistent) {
		used /= 2
	}
	s.charge(Units{Read: used})
}

func (s *DynamoDB) charge(used Units) {
	if s.env.caller != Outsider {
		s.units = Units{s.units.Read + used.Read, s.units.Write + used.Write}
	}
}

func wholeUnits(bytes, unit int) float64 { return max(1, math.Ceil(float64(bytes)/float64(unit))) }

func (s *DynamoDB) getItem(in *dynamodb.GetItemInput) (*dynamodb.GetItemOutput, error) {
	if in.ProjectionExpression != nil {
		return nil, unsupported("projections")
	}
	r, err := s.row(in.TableName, in.Key, true)
	if err != nil {
		return nil, err
	}
	found := s.readRow(r, in.ConsistentRead)
	s.chargeRead(itemSize(found), in.ConsistentRead)
	return &dynamodb.GetItemOutput{Item: found}, nil
}

func (s *DynamoDB) putItem(in *dynamodb.PutItemInput) (*dynamodb.PutItemOutput, error) {
	if itemSize(in.Item) > maxItemBytes {
		return nil, invalid("Item size has exceeded the maximum allowed size")
	}
	r, err := s.row(in.TableName, in.Item, false)
	if err != nil {
		return nil, err
	}
	old, err := s.writeRow(r, in.Item, in.ConditionExpression, placeholders{
		in.ExpressionAttributeNames, in.ExpressionAttributeValues,
	}, in.ReturnValues)
	return &dynamodb.PutItemOutput{Attributes: old}, err
}

func (s *DynamoDB) deleteItem(in *dynamodb.DeleteItemInput) (*dynamodb.DeleteItemOutput, error) {
	r, err := s.row(in.TableName, in.Key, true)
	if err != nil {
		return nil, err
	}
	old, err := s.writeRow(r, nil, in.ConditionExpression, placeholders{
		in.ExpressionAttributeNames, in.ExpressionAttributeValues,
	}, in.ReturnValues)
	return &dynamodb.DeleteItemOutput{Attributes: old}, err
}

// writeRow replaces a row's item if the condition holds. A failed condition is charged all the same.
func (s *DynamoDB) writeRow(
	r *row, next item, condition *string, p placeholders, returned ddbtypes.ReturnValue,
) (old item, err error) {
	if err := p.check(condition); err != nil {
		return nil, err
	}
	holds, err := p.match(condition, r.item)
	if err != nil {
		return nil, err
	}
	s.largestItem = max(s.largestItem, itemSize(next))
	s.charge(Units{Write: wholeUnits(max(itemSize(r.item), itemSize(next)), writeUnitBytes)})
	if !holds {
		return nil, refusal("ConditionalCheckFailedException", "The conditional request failed")
	}
	if returned == ddbtypes.ReturnValueAllOld {
		old = r.item
	}
	r.item = next
	r.past.record(s.env, next)
	return old, nil
}

func (s *DynamoDB) query(in *dynamodb.QueryInput) (*dynamodb.QueryOutput, error) {
	t, err := s.table(in.TableName)
	if err != nil {
		return nil, err
	}
	if in.IndexName != nil || in.ProjectionExpression != nil || in.Select != "" {
		return nil, unsupported("indexes, projections or Select")
	}
	p := placeholders{in.ExpressionAttributeNames, in.ExpressionAttributeValues}
	if err := p.check(in.KeyConditionExpression, in.FilterExpression); err != nil {
		return nil, err
	}
	partition := p.equated(aws.ToString(in.KeyConditionExpression), t.partitionKey)
	if partition == "" {
		return nil, invalid("Query condition missed key schema element: %s", t.partitionKey)
	}
	limit := math.MaxInt32
	if in.Limit != nil {
		limit = int(*in.Limit)
	}
	out, bytes := &dynamodb.QueryOutput{Items: []item{}}, 0
	for _, r := range t.rowsAfter(partition, in) {
		found := s.readRow(r, in.ConsistentRead)
		if found == nil {
			continue
		}
		if inRange, err := p.match(in.KeyConditionExpression, t.key(found)); err != nil {
			return nil, err
		} else if !inRange {
			continue
		}
		if wanted, err := p.match(in.FilterExpression, found); err != nil {
			return nil, err
		} else if wanted {
			out.Items, out.Count = append(out.Items, found), out.Count+1
		}
		out.ScannedCount++
		if bytes += itemSize(found); bytes >= maxPageBytes || int(out.ScannedCount) >= s.env.shorten(limit) {
			out.LastEvaluatedKey = t.key(found)
			break
		}
	}
	s.chargeRead(bytes, in.ConsistentRead)
	return out, nil
}

// rowsAfter lists a partition in the query's direction, from after its start key.
func (t *table) rowsAfter(partition string, in *dynamodb.QueryInput) []*row {
	forward := in.ScanIndexForward == nil || *in.ScanIndexForward
	start := text(in.ExclusiveStartKey[t.sortKey])
	var rows []*row
	for _, key := range slices.Sorted(maps.Keys(t.partitions[partition])) {
		if in.ExclusiveStartKey == nil || forward && key > start || !forward && key < start {
			rows = append(rows, t.partitions[partition][key])
		}
	}
	if !forward {
		slices.Reverse(rows)
	}
	return rows
}
