from fdiv.cli import main

main(prog_name="fdiv")
