name: a scope covers whole segments, in their exact letter case
rules: [A1, A2, H1, H2]
profile: core
window: {polls: 1, interval_ms: 20}
cases:
  - {scope: lab, reached: 1, listed: [{what: inner}], inner: 0, neighbour: 1}
  - {scope: lab/a, reached: 1, listed: [{what: inner}], inner: 0, neighbour: 1}
  - {scope: lab/a/b, reached: 0, listed: [], inner: 1, neighbour: 1}
  - {scope: la, reached: 0, listed: [], inner: 1, neighbour: 1}
  - {scope: Lab, reached: 0, listed: [], inner: 1, neighbour: 1}
  - {scope: /, reached: 2, listed: [{what: inner}, {what: neighbour}], inner: 0, neighbour: 0}
programs:
  inner: [hang]
  neighbour: [hang]
actors:
  alice:
    - run: inner
      scope: lab/a
    - run: neighbour
      scope: lab2
    - standing: $scope
      expect: $listed
    - halt: $scope
      expect: $reached
finally:
  - alive: inner
    expect: $inner
  - alive: neighbour
    expect: $neighbour
