BUILD ?= build
CMAKE_FLAGS ?=

.PHONY: all clean
all:
	@cmake -S . -B $(BUILD) $(CMAKE_FLAGS) >/dev/null
	@$(MAKE) --no-print-directory -s -C $(BUILD)

clean:
	rm -rf $(BUILD)
