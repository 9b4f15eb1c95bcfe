"""What a receiver needs beside a model. It imports only NumPy: the GNU Radio block ships it."""
