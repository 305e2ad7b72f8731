"""Python as a simulated program: `python -c CODE` or a script runs inside this interpreter, as a guest.

It is kept from changing the test's process by accident. It is no sandbox against code that means to.
"""
