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
  - {scope: "lab\x85a"}
  - {scope: "lab\x9Fa"}
  - {scope: "lab\x1Fa"}
  - {scope: "lab\n"}
  - {scope: "lab "}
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
