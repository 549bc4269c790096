# Linting the console's JavaScript. The console itself needs no Node.js and no build.

# The packages go in .tools, because Go would take source files under node_modules for ours.
ESLINT_MODULES := $(TOOLS)/eslint/node_modules
ESLINT_INSTALLED := $(ESLINT_MODULES)/.package-lock.json

.PHONY: lint-console

lint-console: $(ESLINT_INSTALLED) ## Run ESLint on the console; needs Node.js 20.19 or later
	cd shared/api/console && NODE_PATH="$(ESLINT_MODULES)" "$(ESLINT_MODULES)/.bin/eslint" --max-warnings 0 static

$(ESLINT_INSTALLED): shared/api/console/package.json shared/api/console/package-lock.json
	mkdir -p "$(TOOLS)/eslint"
	cp $^ "$(TOOLS)/eslint"
	cd "$(TOOLS)/eslint" && npm ci --include=dev --ignore-scripts --no-audit --no-fund
