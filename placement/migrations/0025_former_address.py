from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("placement", "0024_ready_delay")]

    operations = [
        migrations.AddField(
            "instance", "former_address", models.CharField(db_default="", max_length=253)
        )
    ]
