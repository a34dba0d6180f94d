wheel=greeting-1.0-py3-none-any.whl
mkdir -p wheel/greeting-1.0.dist-info "$SITE/pypi.org/simple/greeting" "$SITE/files.pythonhosted.org"
(
	cd wheel
	echo 'print("hello from pypi")' >greeting.py
	printf 'Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n' >greeting-1.0.dist-info/METADATA
	printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >greeting-1.0.dist-info/WHEEL
	touch greeting-1.0.dist-info/RECORD
	python3 -m zipfile -c "$SITE/files.pythonhosted.org/$wheel" ./*
)
echo "<!DOCTYPE html><a href=\"https://files.pythonhosted.org/$wheel\">$wheel</a>" >"$SITE/pypi.org/simple/greeting/index.html"

PIP_CONFIG_FILE=/dev/null pip3 install --cert "$CA" --disable-pip-version-check --target installed greeting
PYTHONPATH=installed python3 -c 'import greeting'
