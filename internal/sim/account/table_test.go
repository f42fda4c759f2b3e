package account_test

import (
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/expression"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	ddbtypes "github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/noderoll/noderoll/internal/sim/account"
)

var state = new("state")

type record struct {
	PK, SK  string
	Version int    `dynamodbav:",omitempty"`
	Body    []byte `dynamodbav:",omitempty"`
}

func (r record) item() map[string]ddbtypes.AttributeValue { return must(attributevalue.MarshalMap(r)) }

type tableWorld struct {
	*world
	db *dynamodb.Client
}

func newTableWorld(t *testing.T) tableWorld {
	w := newWorld(t)
	w.DynamoDB.CreateTable(*state, "PK", "SK")
	return tableWorld{w, dynamodb.NewFromConfig(w.config)}
}

func (w tableWorld) put(r record) error {
	return errorOf(w.db.PutItem(w.ctx, &dynamodb.PutItemInput{TableName: state, Item: r.item()}))
}

// putIf reports whether the condition held.
func (w tableWorld) putIf(r record, condition expression.ConditionBuilder) bool {
	e := must(expression.NewBuilder().WithCondition(condition).Build())
	_, err := w.db.PutItem(w.ctx, &dynamodb.PutItemInput{
		TableName: state, Item: r.item(), ConditionExpression: e.Condition(), ExpressionAttributeNames: e.Names(), ExpressionAttributeValues: e.Values(),
	})
	if _, failed := errors.AsType[*ddbtypes.ConditionalCheckFailedException](err); !failed {
		w.ok(err)
	}
	return err == nil
}

func (w tableWorld) get(consistent bool) (r record) {
	out := must(w.db.GetItem(w.ctx, &dynamodb.GetItemInput{TableName: state, Key: record{PK: "g", SK: "a"}.item(), ConsistentRead: &consistent}))
	w.ok(attributevalue.UnmarshalMap(out.Item, &r))
	return r
}

func TestConditionsGuardWrites(t *testing.T) {
	w := newTableWorld(t)
	r := record{"g", "a", 9, []byte{0, 255}}
	version, absent := expression.Name("Version"), expression.AttributeNotExists(expression.Name("PK"))
	equal(t, w.putIf(r, version.Equal(expression.Value(9))), false)
	equal(t, w.putIf(r, version.LessThan(expression.Value(10))), false)
	equal(t, w.putIf(r, absent.Or(version.LessThan(expression.Value(1)))), true)
	equal(t, w.putIf(r, absent), false)
	equal(t, w.putIf(r, version.Equal(expression.Value(8))), false)
	equal(t, w.putIf(r, version.LessThan(expression.Value(10)).And(absent.Not())), true)
	equal(t, w.get(true), r)

	remove := &dynamodb.DeleteItemInput{TableName: state, Key: record{PK: "g", SK: "a"}.item(), ConditionExpression: new("attribute_not_exists(PK)")}
	w.refused(errorOf(w.db.DeleteItem(w.ctx, remove)), "ConditionalCheckFailedException", "")
	remove.ConditionExpression, remove.ExpressionAttributeNames = nil, map[string]string{"#unused": "PK"}
	w.refused(errorOf(w.db.DeleteItem(w.ctx, remove)), "ValidationException", "#unused")
	remove.ExpressionAttributeNames = nil
	must(w.db.DeleteItem(w.ctx, remove))
	equal(t, w.get(true), record{})
}

func TestItemsAreLimitedAndChargedBySize(t *testing.T) {
	w := newTableWorld(t)
	const names = len("PK" + "g" + "SK" + "a" + "Body")
	w.refused(w.put(record{PK: "g", SK: "a", Body: make([]byte, 400<<10-names+1)}), "ValidationException", "Item size")
	w.refused(w.put(record{PK: "g"}), "ValidationException", "key")
	w.ok(w.put(record{PK: "g", SK: "a", Body: make([]byte, 400<<10-names)}))
	w.get(true)
	w.get(false)
	equal(t, w.DynamoDB.Units(), account.Units{Read: 150, Write: 400})
}

func TestOnlyConsistentReadsEscapeTheLag(t *testing.T) {
	w := newTableWorld(t)
	w.ok(w.put(record{PK: "g", SK: "a", Version: 1}))
	w.Faults.Lag = time.Second
	w.ok(w.put(record{PK: "g", SK: "a", Version: 2}))
	equal(t, []int{w.get(false).Version, w.get(true).Version}, []int{1, 2})
}

func TestQueryPagesThroughOnePartitionInEitherOrder(t *testing.T) {
	w := newTableWorld(t)
	for n := range 3 {
		for _, r := range []record{{PK: "g", SK: "move#"}, {PK: "g", SK: "other#"}, {PK: "h", SK: "move#"}} {
			w.ok(w.put(record{PK: r.PK, SK: r.SK + strconv.Itoa(n)}))
		}
	}
	e := must(expression.NewBuilder().WithKeyCondition(expression.Key("PK").Equal(expression.Value("g")).And(expression.Key("SK").BeginsWith("move#"))).Build())
	for forward, want := range map[bool][][]string{true: {{"move#0", "move#1"}, {"move#2"}}, false: {{"move#2", "move#1"}, {"move#0"}}} {
		var got [][]string
		for pages := dynamodb.NewQueryPaginator(w.db, &dynamodb.QueryInput{
			TableName: state, KeyConditionExpression: e.KeyCondition(), ExpressionAttributeNames: e.Names(), ExpressionAttributeValues: e.Values(),
			ScanIndexForward: &forward, Limit: aws.Int32(2),
		}); pages.HasMorePages(); {
			var records []record
			w.ok(attributevalue.UnmarshalListOfMaps(must(pages.NextPage(w.ctx)).Items, &records))
			var keys []string
			for _, r := range records {
				keys = append(keys, r.SK)
			}
			got = append(got, keys)
		}
		equal(t, got, want)
	}
}
