name: three commands hang through the default window, watched by a sink
sink: true
programs:
  server: [hang]
actors:
  alice:
    - run: server
      expect: {outcome: backgrounded}
  bob:
    - run: server
      expect: {outcome: backgrounded}
  carol:
    - run: server
      expect: {outcome: backgrounded}
