name: a malformed scope is refused by every call that takes one
rules: [A1, A4]
profile: core
cases:
  - {scope: ""}
  - {scope: /lab}
  - {scope: lab/}
  - {scope: lab//a}
  - {scope: lab/./a}
  - {scope: lab/..}
  - {scope: 'lab\a'}
  - {scope: "c:lab"}
  - {scope: "lab\ta"}
  - {scope: lab./a}
  - {scope: "lab /a"}
  - {scope: "lab\x7Fa"}
programs:
  server: [hang]
actors:
  alice:
    - run: server
      scope: $scope
      expect: {error: E_INVALID_ARGS}
    - enrol: helper
      scope: $scope
      expect: {error: E_INVALID_ARGS}
    - halt: $scope
      expect: {error: E_INVALID_ARGS}
    - standing: $scope
      expect: {error: E_INVALID_ARGS}
    - standing: /
      expect: []
    - alive: server
      expect: 0
