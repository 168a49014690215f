load(":script_test.bzl", "script_test")

script_test(name = "opens", script = "true")

script_test(name = "prices", script = "echo 'ValueError: the item is missing'; exit 1")

script_test(name = "cart", script = "python3 -m unittest discover -s $PROJECT -p cart.py")

script_test(name = "connects", script = "! mkdir $PROJECT/tried", flaky = True)

script_test(name = "counts", script = "sleep 60", size = "small")
