name: calls from finalizers, with the table held, are each carried out at the unlock with their own arguments
rules: [R4]
window: {polls: 0}
cases:
  - {first: {release: bob, held: true, expect: 0}, second: {release: carol, held: true}, one: 1, two: 0, three: 0}
  - {first: {halt: shop, held: true, expect: 0}, second: {halt: lab, held: true}, one: 0, two: 0, three: 1}
  - {first: {halt: lab, held: true, grace: {polls: 2}}, second: {release: carol, held: true}, one: 0, two: 1, three: 0}
  - {first: {release: bob, held: true}, second: {close: , held: true}, one: 0, two: 0, three: 0}
programs: {one: [hang], two: [hang], three: [hang]}
actors:
  alice:
    - {run: one, scope: lab}
    - {run: two, scope: shop, owner: bob}
    - {run: three, scope: yard, owner: carol}
    - $first
    - $second
finally:
  - {alive: one, expect: $one}
  - {alive: two, expect: $two}
  - {alive: three, expect: $three}
